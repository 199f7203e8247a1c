package paths

// EraseRequest removes the personal data of a request and of all its events.
func EraseRequest(org, id string) string { return Request(org, id) + "/erase" }

// EraseEvent removes the personal data of one event.
func EraseEvent(org, id string) string { return Webhooks(org) + "/events/" + id + "/erase" }
