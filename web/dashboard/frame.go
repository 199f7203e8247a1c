package dashboard

import (
	"slices"

	"github.com/a-h/templ"

	"github.com/kurier/kurier/templates"
)

func (v *visit) frame() *templates.Frame {
	frame := &templates.Frame{
		Language: v.language, Zone: v.zone(), Now: v.app.DB.Now(), URL: v.r.URL, Role: v.role,
		Person: templates.Person{Name: v.visitor.Name, Email: v.visitor.Email},
		Org:    templates.OrgName{ID: v.org.ID, Name: v.org.Name},
	}
	for _, membership := range v.visitor.Orgs {
		frame.Orgs = append(frame.Orgs, templates.OrgName{ID: membership.Org, Name: membership.Name})
	}
	// A member's own pages keep the navigation of their first organisation.
	if v.role == "" && len(frame.Orgs) > 0 {
		frame.Org, frame.Role = frame.Orgs[0], v.visitor.Orgs[0].Role
	}
	return frame
}

// pageFrame adds what only whole pages show.
func (v *visit) pageFrame() (*templates.Frame, error) {
	frame := v.frame()
	if v.org.ID != "" {
		for _, find := range orgBanners {
			banner, err := find(v)
			if err != nil {
				return nil, err
			}
			if banner != nil {
				frame.Banners = append(frame.Banners, banner)
			}
		}
	}
	earlier, err := v.takeNotices()
	frame.Notices = slices.Concat(earlier, v.notices)
	return frame, err
}

// orgBanners look for what every page of an organisation should say. Each returns nil if all is well.
var orgBanners = []func(*visit) (templ.Component, error){
	autoPausedBanner,
	stuckAlertsBanner,
}
