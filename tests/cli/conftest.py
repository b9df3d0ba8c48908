import pytest

from tests.support import THREE_TOPICS


@pytest.fixture
def trained(sql):
    sql.learn(THREE_TOPICS)
