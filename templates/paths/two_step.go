package paths

// The second step of a sign-in, its settings, and single sign-on.
const (
	LoginCode     = Login + "/code"
	LoginSSO      = Login + "/sso"
	TwoStep       = Profile + "/two-step"
	TwoStepOff    = TwoStep + "/off"
	RecoveryCodes = TwoStep + "/recovery-codes"
)
