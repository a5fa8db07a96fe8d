"""The Python that runs only in a browser's worker, where `services` is pages/services.js."""
