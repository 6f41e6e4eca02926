import asyncio

from kubewright.artifacts import conda


def test_an_installation_leaves_the_threads_event_loop_alone(monkeypatch):
    async def install(_specs, _platform, _dependencies, prefix):
        prefix.mkdir()

    monkeypatch.setattr(conda, "_install", install)
    loop = asyncio.get_event_loop()
    assert conda.environment("program==1").is_dir()
    assert asyncio.get_event_loop() is loop
