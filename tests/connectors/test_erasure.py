"""A connector knows each post's page and author, and does not bring an erased post back."""

from tagstream.erasure import Selection
from tagstream_services.connectors.records import POSTS
from tagstream_services.operations.erasure import Erasure
from tests.connectors.connected import SITE, fill


def test_an_erased_post_is_not_learned_again(platform, connect):
    erased, kept = fill(platform, 2)
    site = connect(platform)
    assert site.entry(kept).url.endswith(f"/{kept}")
    platform.edit_post(erased, title="Another title about nothing", body="And another body to go with it.")
    with site.sync.records.lock():
        (under_way,) = site.sync.changes([site.platform.post(erased)])
        assert Erasure(site.runtime, Selection(SITE, post=erased)).run().posts == 1
        site.runtime.send(site.runtime.pipeline.posts, [under_way.event])
        site.sync.save([under_way.record])
    site.catch_up()
    assert (site.entry(erased).erased, site.posts, site.store.count(SITE, POSTS)) == (True, 1, 1)

    assert (author := site.entry(kept).author)
    assert Erasure(site.runtime, Selection(SITE, author=author)).run().posts == 1
    assert site.catch_up().posts == 0
