"""The steps and the topics between them. Both runtimes and `suggest` run this declaration.

    gateway -> POSTS -> Tokenizer -> TOKENS -> Scorer -> CANDIDATES -> Decider -> SUGGESTIONS -> Publisher
                                                                    -> Learner
           QUESTIONS -> AnswerStep -> ANSWERS -> AnswerPublisher

The learner reads the scorer's output, so a post is always scored before its own tags are learned.
On Kafka, TOKENS and CANDIDATES carry blocks of posts; every other topic has a record for each message.
The gateway answers a question itself, with the answerer of `AnswerStep`, since its caller waits for the answer.
"""

from tagstream_services.answerer.step import AnswerStep
from tagstream_services.decider.step import Decider
from tagstream_services.learner.step import Learner, Relearner
from tagstream_services.publisher.step import AnswerPublisher, Publisher
from tagstream_services.runtime import batches
from tagstream_services.runtime.steps import Pipeline, Service, Topic
from tagstream_services.scorer.step import Scorer
from tagstream_services.tokenizer.step import Tokenizer

POSTS = Topic("posts", batches.PostBatch)
TOKENS = Topic("tokens", batches.TokenBatch)
CANDIDATES = Topic("candidates", batches.CandidateBatch)
SUGGESTIONS = Topic("suggestions", batches.ResultBatch)
QUESTIONS = Topic("questions", batches.QuestionBatch)
ANSWERS = Topic("answers", batches.AnswerBatch)

TOKENIZER = Service("tokenizer", Tokenizer, reads=POSTS, writes=TOKENS)
SCORER = Service("scorer", Scorer, reads=TOKENS, writes=CANDIDATES)
DECIDER = Service("decider", Decider, reads=CANDIDATES, writes=SUGGESTIONS)
LEARNER = Service(
    "learner",
    Learner,
    reads=CANDIDATES,
    positions="positions",
    recovery=Service("learner", Relearner, reads=POSTS, positions="positions"),
    pause_seconds=0.2,  # no suggestion waits for the learner, and each of its writes is work for every scorer
)
PUBLISHER = Service("publisher", Publisher, reads=SUGGESTIONS, positions="positions:suggestions", optional=True)
# One question at a time: a long one takes seconds, and a stop or a rebalance waits for the current batch.
ANSWERER = Service("answerer", AnswerStep, reads=QUESTIONS, writes=ANSWERS, optional=True, largest_batch=1)
ANSWER_PUBLISHER = Service(
    "publisher-answers", AnswerPublisher, reads=ANSWERS, positions="positions:answers", optional=True, runs_in=PUBLISHER
)

PIPELINE = Pipeline(POSTS, SUGGESTIONS, (TOKENIZER, SCORER, DECIDER, LEARNER, PUBLISHER, ANSWERER, ANSWER_PUBLISHER))

# What builds a standby model from history. Its results are not the site's, so they are not published.
REBUILD_PIPELINE = Pipeline(POSTS, SUGGESTIONS, (TOKENIZER, SCORER, DECIDER, LEARNER))
