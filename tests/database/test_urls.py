"""The forms that a database's URL may take."""

import pytest
import sqlalchemy

from nbsql.database import urls

PARAMETERS = {"user": "me", "password": "a+b://c?d", "dbname": "app", "options": "-c work_mem=7MB"}


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:a+b%3A%2F%2Fc%3Fd@/app?options=-c%20work_mem%3D7MB",
        "user=me password=a+b://c?d dbname=app options='-c work_mem=7MB'",
        sqlalchemy.URL.create(
            "postgresql+psycopg", "me", "a+b://c?d", database="app", query={"options": "-c work_mem=7MB"}
        ).render_as_string(hide_password=False),
    ],
)
def test_libpqs_and_sqlalchemys_forms_mean_the_same_and_print_as_a_url(url):
    printed = urls.as_url(urls.named_url(url))
    assert urls.parse(printed) == PARAMETERS
    assert sqlalchemy.make_url(printed).query["options"] == PARAMETERS["options"]


def test_a_plus_in_libpqs_form_is_a_plus():
    assert urls.parse(urls.named_url("postgresql:///app?password=a+b"))["password"] == "a+b"
