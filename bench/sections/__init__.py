"""The sections of docs/performance.md. Each module has `run(page, options)`."""
