"""The diagnostics: ``report()`` and ``check()``, computed from the results of the other stages."""
