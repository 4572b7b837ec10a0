def test_the_import_leaves_out_the_compiler_and_the_streams(run_script):
    script = """
        import sys, sarjit
        late = "llvmlite", "scipy", "PIL", "tqdm", "sarjit.lowering.api", "sarjit.stateful"
        assert not sys.modules.keys() & late and "scan" in dir(sarjit) and not hasattr(sarjit, "x")
        from sarjit import *
        print(scan is sarjit.stateful.scan)
    """
    assert run_script(script) == "True"
