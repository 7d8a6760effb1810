"""Make the decider's starting weights: `python scripts/train_weights.py DATA`.

Reads the oldest 80% of each site. Every post is scored before it is learned, as it is in the product. Each site is also
started afresh several times, since starting weights matter most to a site that has few posts, and those starts vary
what the site has: bodies, vectors, a short list of tags, or one tag a post.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagstream.decision import chosen, classifier
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier
from tagstream.decision.network import Adam, Network, forward, gradient, sigmoid
from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Entry, Event, TextSettings
from tagstream.model.features import FEATURE_LIST
from tagstream.model.model import Model
from tagstream.model.tables.arrays import NONE, Bytes, Flags, Floats, Ints
from tagstream.readers import PostFile, ReadOptions
from tagstream.text.posts import AnalyzedPosts, PostAnalyzer
from tagstream.text.settings import with_defaults

SHARE = 0.8
WEIGHTS = Path(classifier.__file__).with_name("weights")
