curl -sS --fail-with-body -G "$KURIER_URL/api/v1/kyc/requests" \
  -H "Authorization: Bearer $API_KEY" \
  --data-urlencode "updated_after=$OUTAGE_START" -d limit=250
