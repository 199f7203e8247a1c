package templates

// Tone is the colour of a badge, banner or tile. Each is also a CSS class.
type Tone string

// The tones.
const (
	Neutral Tone = "neutral"
	Info    Tone = "info"
	Success Tone = "success"
	Warning Tone = "warning"
	Danger  Tone = "danger"
)

func (tone Tone) icon() IconName {
	switch tone {
	case Success:
		return IconSuccess
	case Warning:
		return IconWarning
	case Danger:
		return IconDanger
	default:
		return IconInfo
	}
}

type look struct {
	tone Tone
	icon IconName
}

// statusLooks covers the statuses of deliveries and the health of endpoints.
var statusLooks = map[string]look{
	"pending":   {Info, IconClock},
	"failed":    {Warning, IconWarning},
	"delivered": {Success, IconSuccess},
	"exhausted": {Danger, IconDanger},
	"held":      {Neutral, IconPause},
	"cancelled": {Neutral, IconCancelled},
	"healthy":   {Success, IconSuccess},
	"degraded":  {Warning, IconWarning},
	"failing":   {Danger, IconDanger},
	"paused":    {Neutral, IconPause},
}
