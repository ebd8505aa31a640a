from state.conftest import postgres as postgres
from state.conftest import url as url
