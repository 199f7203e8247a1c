curl -sS --fail-with-body -G "$KURIER_URL/api/v1/orgs/$ORG/deliveries" \
  -H "Authorization: Bearer $API_KEY" \
  -d status=failed -d status=exhausted -d status=held
