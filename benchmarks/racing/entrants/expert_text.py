"""TF-IDF of one and two words, or characters where there are no spaces, and a linear SVM."""

from protocol import read_heat
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

heat = read_heat()
texts = heat.train["text"]
unit = "word" if texts.str.count(" ").median() > 2 else "char"
features = TfidfVectorizer(analyzer=unit, ngram_range=(1, 2), sublinear_tf=True)
model = make_pipeline(features, LinearSVC()).fit(texts, heat.train["label"])
heat.answer(list(model.classes_), softmax(model.decision_function(heat.test["text"]), axis=1))
