// Package receiver takes in Kurier's webhooks on the customer's side. It needs only Go's standard
// library.
//
// Kurier delivers at least once and in no fixed order: an answer can get lost after the work was
// done, and a retry can arrive after a newer event. Choose by what a duplicate would cost:
//
//   - [Inbox] stores each event in your PostgreSQL, answers at once, and runs your function later,
//     in the transaction that marks the event done. What the function writes there happens exactly
//     once, and it is told when a status is older than one that it has handled.
//   - [Light] runs your function before it answers, and skips events that it has recently
//     finished. It needs no database, and suits work that may now and then run twice.
//   - [Verifier] alone checks the signature and parses the event.
//
// Neither handler counts an event as done before the work has succeeded.
package receiver
