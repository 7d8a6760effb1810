"""The publisher's steps, called as a runtime calls them."""

from tagstream_services.publisher.step import AnswerPublisher, Publisher
from tagstream_services.runtime.batches import AnswerBatch, ResultBatch
from tagstream_services.runtime.steps import Context


def add_results(transaction, results):
    site = results[0].event.site
    Publisher(Context(transaction.store), site)(ResultBatch(site, results), transaction)


def publish(store, results, answers=()):
    """One site's results and then its answers, in one write."""

    def change(transaction):
        add_results(transaction, results)
        if answers:
            AnswerPublisher(Context(store), answers[0].site)(AnswerBatch.from_messages(answers), transaction)

    store.transact(change)
