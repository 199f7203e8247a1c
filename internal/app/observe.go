package app

import (
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
)

// Observer hears of each event that this process stores and each attempt that it makes. It must not block.
type Observer interface {
	Published(*event.Event)
	Attempted(*event.Event, *delivery.Result)
}

// Observe adds an observer. Call it before [App.Run].
func (a *App) Observe(observer Observer) {
	a.Events.OnPublish = append(a.Events.OnPublish, observer.Published)
	a.Dispatcher.OnAttempt = append(a.Dispatcher.OnAttempt, observer.Attempted)
}
