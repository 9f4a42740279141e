from tests.soak import FAULTS, STORMS, Night, soak


def test_a_short_bad_night_ends_by_its_budget_which_it_keeps_and_uses(tmp_path):
    night = Night(usd=10, size=4, latency=0.05, outage=5, silence=4, retries=2)
    result, weather = soak(night, 1, tmp_path)

    assert weather.happened.keys() >= {*FAULTS, *(f"{status} in an outage" for status in STORMS.values())}
    assert weather.happened["killed worker"] == 1
    assert result.state == "finished"
    assert result.stop_reason.startswith("The budget of $10 is spent.")
    assert 9 <= weather.provider.account.usd <= result.usage.usd <= 10
    assert weather.provider.account.rejections == []
