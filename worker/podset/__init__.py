"""The merge of an admission into pod sets. It must give what Kueue's gives, and name each value's origin."""
