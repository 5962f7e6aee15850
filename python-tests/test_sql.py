"""T-SQL from Python."""

import asyncio
import datetime
import decimal
import uuid

import pytest

import dialogbroker
import dialogbroker.aio
from support import order, take, texts

NOON = datetime.datetime(2030, 1, 2, 12, 0, 0, 123456, datetime.timezone.utc)


@pytest.mark.parametrize(
    "value",
    [None, True, -7, 2**62, 0.1, decimal.Decimal("12.50"), "'; DROP QUEUE Shop --🫖", b"\0\xff", uuid.uuid4(), NOON],
)
def test_a_parameter_comes_back_as_it_went_in(broker, value):
    assert broker.execute("SELECT @value AS value", {"value": value}) == [[{"value": value}]]


def test_text_reads_the_same_in_both_directions_and_print_reaches_the_caller(broker):
    order(broker, "größe 🫖")
    printed = []
    broker.execute(
        """
        DECLARE @dialog uniqueidentifier, @text nvarchar(max);
        RECEIVE TOP (1) @dialog = conversation_handle, @text = CAST(message_body AS nvarchar(max)) FROM Billing;
        PRINT @text;
        SEND ON CONVERSATION @dialog (@text + N' bezahlt');
        """,
        on_print=printed.append,
    )
    assert (printed, texts(take(broker, "Shop"))) == (["größe 🫖"], ["größe 🫖 bezahlt"])


def test_a_script_commits_and_rolls_back_with_its_transaction(broker):
    broker.execute("CREATE TABLE Paid (id int PRIMARY KEY)")
    with broker.transaction() as tx:
        tx.execute("INSERT Paid VALUES (1)")
        with pytest.raises(dialogbroker.SqlError) as raised:
            tx.execute("INSERT Paid VALUES (2); INSERT Paid VALUES (1)")
        tx.post("Shop", "paid")
    with broker.transaction() as tx:
        tx.execute("INSERT Paid VALUES (3)")
        tx.rollback()
    assert (raised.value.number, broker.execute("SELECT id FROM Paid")) == (2627, [[{"id": 1}]])
    assert texts(take(broker, "Shop")) == ["paid"]


def test_procedures_run_for_an_asyncio_host_and_an_endless_script_can_be_cancelled(broker, path):
    order(broker, "one")

    async def main():
        async with dialogbroker.aio.open(path) as broker:
            await broker.execute("""
                CREATE PROCEDURE Answer AS
                DECLARE @dialog uniqueidentifier;
                RECEIVE TOP (1) @dialog = conversation_handle FROM Billing;
                IF @dialog IS NOT NULL END CONVERSATION @dialog;
                GO
                ALTER QUEUE Billing WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Answer, MAX_QUEUE_READERS = 1, EXECUTE AS SELF)
            """)
            async with broker.activate_procedures() as procedures:
                await procedures.until_idle()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(broker.execute("WHILE 1 = 1 PRINT ''", on_print=len), 0.05)

    asyncio.run(main())
    assert texts(take(broker, "Shop")) == ["<end_dialog>"]
