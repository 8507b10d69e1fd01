"""Running any AutoML solution under the AutoDL challenge's protocol, and hosting a contest."""
