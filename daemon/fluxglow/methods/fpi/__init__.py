"""Fluorescent penetrant: from pixels to indications, with no I/O."""
