from tests.csim import quick_strict_builds  # noqa: F401
