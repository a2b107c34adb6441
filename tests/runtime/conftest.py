import numpy as np
import pytest
from harness import OK, image, spec_of

from kernelgen.run.call import bind
from kernelgen.run.device import GUARD_BYTES, Device
from kernelgen.verify.attention import Shape
from kernelgen.verify.case import nmse


class Client:
    """A device with one good batch ready, for tests to spoil."""

    def __init__(self):
        self.device = Device(image(), 3, 1 << 20)
        self.session, self.link = self.device.session, self.device.link
        self.problem = Shape(rows=20, keys=40, sinks=True)(np.random.default_rng(0))
        self.call = bind(spec_of("flash_attn_ext"), self.problem.tensors, self.problem.keywords)
        self.batch, self.result = self.device.stage(self.call)

    def assert_serves(self):
        self.batch, self.result = self.device.stage(self.call)
        assert self.session.submit(self.batch)["status"] == OK, self.link.take_log()
        assert nmse(self.result[GUARD_BYTES:-GUARD_BYTES].view(np.float32), self.problem.want) <= self.problem.bound


@pytest.fixture
def client():
    client = Client()
    yield client
    client.device.close()
