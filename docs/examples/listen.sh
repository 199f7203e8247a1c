kurier listen --secret "$WEBHOOK_SECRET" --drop --times 1
