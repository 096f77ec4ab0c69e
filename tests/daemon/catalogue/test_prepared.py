import datetime

import pytest
from sqlalchemy import bindparam, select, update

from daemon.catalogue.prepared import change_rows, fetch_rows
from daemon.catalogue.schema import studies
from daemon.catalogue.states import State
from models.errors import TryLater

STUDY = select(studies).where(studies.c.id == bindparam("study"))
CHANGE = update(studies).where(studies.c.id == bindparam("study"))


@pytest.mark.parametrize(
    "columns",
    [
        {"date": datetime.date(987, 6, 5), "is_mri": True, "lacks": {"psa": ["ü"]}, "state": State.FAILED},
        {"date": None, "is_mri": False, "lacks": None, "due_at": 3},
    ],
)
def test_values_are_written_and_read_as_sqlalchemy_does(site, columns):
    site.push(site.study(images=1))
    with site.catalogue.database.write() as db:
        assert change_rows(db, CHANGE, {"study": 2, **columns}) == 0
        assert change_rows(db, CHANGE, {"study": 1, **columns}) == 1
        written = db.exec_driver_sql("SELECT * FROM studies").all()
        db.execute(CHANGE, {"study": 1, **columns})
        assert db.exec_driver_sql("SELECT * FROM studies").all() == written
        (ours,), theirs = fetch_rows(db, STUDY, {"study": 1}), db.execute(STUDY, {"study": 1}).one()
    assert (ours._fields, list(map(repr, ours))) == (theirs._fields, list(map(repr, theirs)))


def test_a_full_catalogue_means_try_later_and_quotes_no_value(site):
    site.push(site.study(images=1))
    with pytest.raises(TryLater, match=r"disk is full$"), site.catalogue.database.write() as db:
        db.exec_driver_sql("PRAGMA max_page_count = 1").all()
        change_rows(db, CHANGE, {"study": 1, "patient_name": "Secret" * 100_000})
