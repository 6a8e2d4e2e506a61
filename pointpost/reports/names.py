"""What pages call the estimators."""

LABELS = {
    "mle": "MLE",
    "reference-mle": "MLE",
    "map": "MAP",
    "reference-map": "MAP",
    "find-map": "stock find_MAP",
    "laplace": "Laplace",
    "nuts": "NUTS",
    "advi": "ADVI",
    "importance": "Importance sampling",
    "reference-posterior": "Posterior",
}


def label(estimator: str, method: str = "") -> str:
    """An estimator's name on a page. A reference goes by its method: "MLE (EM)"."""
    name = LABELS.get(estimator, estimator)
    return f"{name} ({method or 'reference'})" if estimator.startswith("reference-") else name
