"""The penetrant paper: reduced, weighted and retrained forests (Shipway et al.)."""
