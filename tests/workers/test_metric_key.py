import json

import pytest

from workers.config.settings import Metric
from workers.run import metric
from workers.run.metric import read_metric

RESULTS = {"runs": [{"ms": number} for number in range(500)]}


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_json_of_any_layout_is_read_among_lines_that_only_start_like_it(indent):
    output = "[INFO] start\n[1] 5 steps\n{broken\n" + json.dumps(RESULTS, indent=indent) + ' done\n{"runs": [\n'
    assert read_metric(output, Metric(key="runs.499.ms")) == 499


def test_the_decoder_is_given_each_part_of_a_log_only_a_few_times(monkeypatch):
    output, sizes = "[INFO] step 12 loss 0.5 fine\n" * 3000 + '{"ms": 3}', []
    decode = metric._DECODER.raw_decode
    monkeypatch.setattr(metric._DECODER, "raw_decode", lambda text: sizes.append(len(text)) or decode(text))
    assert read_metric(output, Metric(key="ms")) == 3
    assert len(output) < sum(sizes) < 5 * len(output)
