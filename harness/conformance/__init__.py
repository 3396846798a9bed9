"""The conformance suite, as pytest tests. It needs the plugin: `-p harness.pytest_plugin`."""
