"""The inspection methods: pure functions from pixels to indications."""
