package dashboard

import (
	"cmp"
	"errors"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates"
	"github.com/kurier/kurier/templates/paths"
)

// errOwesTwoStep leads to the page that sets it up.
var errOwesTwoStep = errors.New("two-step sign-in is required")

var twoStepRoutes = []Route{
	{get, paths.LoginCode, Anyone, withChallenge(showChallenge)},
	{post, paths.LoginCode, Anyone, withChallenge(answerChallenge)},
	{get, paths.TwoStep, SignedIn, showTwoStep},
	{post, paths.TwoStep, SignedIn, turnOnTwoStep},
	{post, paths.TwoStepOff, SignedIn, turnOffTwoStep},
	{post, paths.RecoveryCodes, SignedIn, renewRecoveryCodes},
}

func (v *visit) requireTwoStep() error {
	owes, err := v.app.Accounts.OwesTwoStep(v.ctx, v.visitor, v.org)
	if owes {
		return errOwesTwoStep
	}
	return err
}

func (v *visit) leadToTwoStep() error {
	return v.redirect(paths.With(paths.TwoStep, "next", cmp.Or(v.wantedPage(), paths.Home)))
}

func withChallenge(handle func(*visit, account.Challenge) error) func(*visit) error {
	return func(v *visit) error {
		challenge, err := v.app.Accounts.Challenge(v.ctx, v.token())
		if errors.Is(err, account.ErrSignedOut) {
			if v.visitor.Kind == "" {
				v.notify(templates.Warning, "two_step.challenge_expired")
			}
			return v.redirect(paths.With(paths.Login, "next", v.next()))
		}
		if err != nil {
			return err
		}
		return handle(v, challenge)
	}
}

func showChallenge(v *visit, challenge account.Challenge) error {
	return v.render(templates.ChallengePage(challenge, templates.Form{}, v.next()))
}

func answerChallenge(v *visit, challenge account.Challenge) error {
	session, err := v.app.Accounts.AnswerChallenge(v.ctx, v.token(), v.field("code"))
	if err != nil {
		return v.refuse(err, func(form templates.Form) templ.Component { return templates.ChallengePage(challenge, form, v.next()) })
	}
	if challenge.NewPassword != "" {
		v.notify(templates.Success, "people.profile.password_changed")
	}
	if visitor, err := v.app.Accounts.Visitor(v.ctx, session.Token); err == nil && visitor.RecoveryCodes < challenge.RecoveryCodes {
		v.language = visitor.Language.Or(v.language)
		v.notify(templates.Warning, "two_step.recovery_left", "Count", visitor.RecoveryCodes)
	}
	session.Next = v.next()
	return v.enter(session)
}

func (v *visit) twoStepPage(form templates.Form) templ.Component {
	return templates.TwoStepPage(v.visitor.RecoveryCodes, form)
}

func (v *visit) enrolPage() (func(templates.Form) templ.Component, error) {
	enrolment, err := v.app.Accounts.Enrol(v.visitor)
	if err != nil {
		return nil, err
	}
	code, err := templates.DrawQRCode(enrolment.URL)
	return func(form templates.Form) templ.Component {
		return templates.EnrolPage(enrolment.Secret, code, form, v.next())
	}, err
}

func showTwoStep(v *visit) error {
	switch {
	case v.visitor.TwoStep && v.next() != "":
		return v.redirect(v.next())
	case v.visitor.TwoStep:
		return v.render(v.twoStepPage(templates.Form{}))
	case v.visitor.Kind == account.GuestSession:
		return v.render(templates.ConfirmAddressPage(v.visitor.Email, v.next()))
	}
	page, err := v.enrolPage()
	if err != nil {
		return err
	}
	return v.render(page(templates.Form{}))
}

func turnOnTwoStep(v *visit) error {
	page, err := v.enrolPage()
	if err != nil {
		return err
	}
	session, recovery, err := v.app.Accounts.TurnOnTwoStep(v.ctx, v.visitor, v.field("code"))
	if err != nil {
		return v.refuse(err, page)
	}
	if err := v.setToken(session.Token); err != nil {
		return err
	}
	v.notify(templates.Success, "two_step.turned_on")
	return v.render(templates.RecoveryCodesPage(recovery, v.next()))
}

func turnOffTwoStep(v *visit) error {
	if err := v.app.Accounts.TurnOffTwoStep(v.ctx, v.visitor, v.field("code")); err != nil {
		return v.refuseCode(err)
	}
	return v.done(paths.Profile, "two_step.turned_off")
}

func renewRecoveryCodes(v *visit) error {
	recovery, err := v.app.Accounts.RenewRecoveryCodes(v.ctx, v.visitor, v.field("code"))
	if err != nil {
		return v.refuseCode(err)
	}
	return v.render(templates.RecoveryCodesPage(recovery, ""))
}

func (v *visit) refuseCode(err error) error {
	if !v.visitor.TwoStep {
		return err
	}
	return v.refuse(err, v.twoStepPage)
}
