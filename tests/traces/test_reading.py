import torch

import traces
from steering.calls import Call
from tests.models import plain_residuals, tiny_module


def test_one_pass_projects_on_one_vector_or_on_several(tiny_model):
    sequences, units = [(0, 7, 9), (0, 7, 8, 6)], torch.linspace(-1, 1, 96).reshape(32, 3)
    residuals = torch.cat([plain_residuals(tiny_module()[0], tokens)[1] for tokens in sequences])
    for unit in (units, units[:, 0]):
        call = Call(traces.read_projections, {"sequences": sequences, "layer": 1, "unit": unit}, 7)
        ((_, result),) = tiny_model.run([call], "")
        torch.testing.assert_close(result["projections"], residuals @ unit, atol=1e-4, rtol=1e-4)
