"""HTTP only: routes, schemas, problems, authorisation and metrics."""
