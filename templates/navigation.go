package templates

import (
	"context"
	"slices"
	"strings"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/templates/paths"
)

// Section is a place in the navigation. Its label is the message "shell.nav.<section>".
type Section string

// The sections of an organisation.
const (
	SectionRequests   Section = "requests"
	SectionWebhooks   Section = "webhooks"
	SectionDeliveries Section = "deliveries"
	SectionGeneral    Section = "general"
	SectionMembers    Section = "members"
	SectionKeys       Section = "keys"
	SectionOrgMail    Section = "org_mail"
	SectionAudit      Section = "audit"
	sectionKYC        Section = "kyc"
	sectionSettings   Section = "settings"
)

// The sections of the operators' area.
const (
	SectionOrgs          Section = "orgs"
	SectionBacklog       Section = "backlog"
	SectionResend        Section = "resend"
	SectionRefusals      Section = "refusals"
	SectionMail          Section = "mail"
	SectionPlatformKeys  Section = "platform_keys"
	SectionOperators     Section = "operators"
	SectionPlatformAudit Section = "platform_audit"
	sectionPlatform      Section = "platform"
)

// navItem is an entry of the sidebar. One without an icon heads those below it.
type navItem struct {
	section Section
	icon    IconName
	url     string
	least   account.Role
	below   []navItem
}

func (item navItem) label(ctx context.Context) string {
	if item.url == paths.Webhooks(account.Operations) {
		return t(ctx, "operational.title")
	}
	return t(ctx, "shell.nav."+string(item.section))
}

func navigation(ctx context.Context) navItem {
	org := orgID(ctx)
	if org == "" || org == account.Operations {
		return navItem{section: sectionPlatform, url: paths.OperatorOrgs, least: account.Operator, below: []navItem{
			{section: SectionOrgs, icon: IconOrg, url: paths.OperatorOrgs},
			{section: SectionBacklog, icon: IconQueue, url: paths.OperatorBacklog},
			{section: SectionResend, icon: IconRetry, url: paths.OperatorResend},
			{section: SectionRefusals, icon: IconWarning, url: paths.OperatorRefusals},
			{section: SectionWebhooks, icon: IconWebhook, url: paths.Webhooks(account.Operations), below: []navItem{
				{section: SectionDeliveries, icon: IconList, url: paths.Deliveries(account.Operations)},
			}},
			{section: SectionMail, icon: IconMail, url: paths.OperatorMail},
			{section: SectionOperators, icon: IconUsers, url: paths.Operators},
			{section: SectionPlatformKeys, icon: IconKey, url: paths.OperatorKeys},
			{section: SectionPlatformAudit, icon: IconAudit, url: paths.OperatorAudit},
		}}
	}
	return navItem{section: sectionKYC, url: paths.Requests(org), below: []navItem{
		{section: SectionRequests, icon: IconRequest, url: paths.Requests(org)},
		{section: sectionSettings, url: paths.Settings(org), below: []navItem{
			{section: SectionWebhooks, icon: IconWebhook, url: paths.Webhooks(org), below: []navItem{
				{section: SectionDeliveries, icon: IconList, url: paths.Deliveries(org)},
			}},
			{section: SectionGeneral, icon: IconSettings, url: paths.Settings(org)},
			{section: SectionMembers, icon: IconUsers, url: paths.Members(org)},
			{section: SectionKeys, icon: IconKey, url: paths.Keys(org), least: account.Admin},
			{section: SectionOrgMail, icon: IconMail, url: paths.Mail(org), least: account.Admin},
			{section: SectionAudit, icon: IconAudit, url: paths.Audit(org), least: account.Admin},
		}},
	}}
}

// trail returns the crumbs from item down to the section, or none if it is not below item.
func (item navItem) trail(ctx context.Context, section Section) []Crumb {
	own := []Crumb{{item.label(ctx), item.url}}
	if item.section == section {
		return own
	}
	for _, child := range item.below {
		if rest := child.trail(ctx, section); rest != nil {
			return append(own, rest...)
		}
	}
	return nil
}

// breadcrumb ends with the page itself. A page outside the navigation has none.
func breadcrumb(ctx context.Context, page Page) []Crumb {
	crumbs := navigation(ctx).trail(ctx, page.Section)
	if crumbs == nil {
		return nil
	}
	crumbs = slices.Concat(crumbs, page.Parents)
	if last := &crumbs[len(crumbs)-1]; strings.EqualFold(last.Label, page.Title) {
		last.URL = ""
		return crumbs
	}
	return append(crumbs, Crumb{Label: page.Title})
}
