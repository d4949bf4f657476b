"""The drivers that need no cluster, against what every driver promises."""

import contextlib

import pytest

from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.services.executor.drivers.managed.driver import ManagedDriver
from groningen.v1.config_pb2 import PipelineConfig
from tests.support.canaries import OWN_FLAGS, Service, free_ports
from tests.support.driver_contract import DriverContract, Rig


@pytest.fixture(params=["command", "managed"])
async def rig(request, tmp_path, store, java, server):
    work = tmp_path / "work"
    work.mkdir()
    with contextlib.ExitStack() as stack:
        if request.param == "command":
            port = free_ports(1)
            args = [java, *OWN_FLAGS, *server, "{port}"]
            config = PipelineConfig(
                command={"args": args, "working_directory": str(tmp_path)},
                server={"first_port": port},
            )
            made = Rig(lambda folders: CommandDriver(work, folders), config, port, work)
        else:
            service = stack.enter_context(Service(tmp_path, 1, java, server))
            made = Rig(
                lambda folders: ManagedDriver(work, store, folders),
                service.config(),
                service.first_port,
                service.settings,
            )
        yield made
        await made.driver.close()


class TestContract(DriverContract):
    pass
