"""Finds the secrets that have a shape of their own.

To add a provider, add a row. The first row that fits names the kind.
"""

from collections.abc import Iterator
from string import ascii_lowercase, digits

from erstwhile.model.secrets.patterns import Hit, pattern_of, runs

_TOKENS = (
    ("Erstwhile token", r"erst_[A-Za-z0-9]{32}"),
    ("Anthropic key", r"sk-ant-[a-z]{2,8}\d\d-[\w-]{20}|sk-ant-(?=[\w-]{0,40}[A-Z])[\w-]{20}"),
    ("OpenRouter key", r"sk-or-v1-[0-9a-f]{32}"),
    ("OpenAI key", r"sk-(?:proj|svcacct|admin|None)-[\w-]{20}|sk-[A-Za-z0-9]{20}"),
    ("AWS access key id", r"(?:A3T[A-Z0-9]|AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"),
    ("Bedrock key", r"ABSK[A-Za-z0-9+/]{60,}=*|bedrock-api-key-[A-Za-z0-9+/]{24,}=*"),
    ("GitHub token", r"ghs_\d{1,12}_eyJ[\w.-]{20,}(?<!\.)"),
    ("GitHub token", r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_(?=\w{0,40}\d)\w{22}"),
    (
        "GitLab token",
        r"gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|oas|soat|agent)-[\w-]{20,}(?:\.\w\w\.?\w{7,})?|GR1348941[\w-]{20}",
    ),
    ("Slack token", r"(?:xoxe\.)?(?:xox[abeoprs]|xapp)-\d[\w-]{14}|xox[ar]-[A-Za-z0-9]{15}"),
    ("Google key", r"AIza[\w-]{30}|GOCSPX-[\w-]{24}|ya29\.(?:c\.)?[\w-]{20}|1//0[\w-]{40}"),
    ("Stripe key", r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10}|whsec_[A-Za-z0-9+/]{24,}"),
    ("Hugging Face token", r"(?:hf|api_org)_[A-Za-z0-9]{30}"),
    ("npm token", r"npm_[A-Za-z0-9]{30}"),
    ("PyPI token", r"pypi-AgE[\w-]{30}"),
    ("SendGrid key", r"SG\.[\w-]{20,24}\.[\w-]{39}"),
    ("Twilio key", r"SK[0-9a-fA-F]{32}\b"),
    ("Telegram bot token", r"(?:(?<=bot)|\b)\d{8,10}:AA[\w-]{30}"),
    ("Discord token", r"[MNO][\w-]{23,27}\.[\w-]{6}\.(?=[\w-]{0,37}\d)[\w-]{27}"),
    ("Azure client secret", r"[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    ("Groq key", r"gsk_[A-Za-z0-9]{40}"),
    ("xAI key", r"xai-[A-Za-z0-9]{40}"),
    ("Perplexity key", r"pplx-[A-Za-z0-9]{40}"),
    ("Replicate token", r"r8_[A-Za-z0-9]{35}"),
    ("DigitalOcean token", r"do[opr]_v1_[0-9a-f]{64}"),
    ("Shopify token", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("Docker token", r"dckr_(?:pat|oat)_[\w-]{24}"),
    ("Databricks token", r"dapi[0-9a-f]{32}"),
    ("Linear key", r"lin_api_[A-Za-z0-9]{40}"),
    ("Notion token", r"ntn_[A-Za-z0-9]{40}"),
    ("Atlassian token", r"ATATT3[\w=-]{40,}"),
    ("Vault token", r"hv[sb]\.(?=[\w-]{0,40}[A-Z])[\w-]{24}"),
    ("Supabase key", r"sbp_[0-9a-f]{40}|sbp_v0_[0-9a-f]{40}|sb_secret_[\w-]{24}"),
    ("Tailscale key", r"tskey-[a-z]{3,8}-\w{8,20}-\w{20}"),
    ("Mailgun key", r"(?<![\w-])key-(?<![:/.]key-)[0-9a-f]{32}\b(?!\.\w)"),
    ("age key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("1Password key", r"A3-[A-Z0-9]{6}-[A-Z0-9-]{29,30}\b|ops_eyJ[\w+/-]{40,}=*"),
    ("Adobe secret", r"p8e-[\w-]{32}"),
    ("Airtable token", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    ("Alibaba key id", r"LTAI[A-Za-z0-9]{16}"),
    ("Artifactory token", r"AKCp[A-Za-z0-9]{60}|cmVmd[A-Za-z0-9]{55}"),
    ("Authress key", r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}"),
    ("Bitbucket token", r"BBDC-[\w+/]{40,}|ATBB[A-Za-z0-9]{28}"),
    ("Brevo key", r"x(?:key|smtp)sib-[0-9a-f]{64}"),
    ("ClickHouse key", r"4b1d(?=[0-9a-f]{0,37}[G-Zg-z])[A-Za-z0-9]{38}\b"),
    ("Clojars token", r"CLOJARS_[A-Za-z0-9]{60}"),
    ("Cloudflare key", r"v1\.0-[0-9a-f]{24}-[0-9a-f]{100}"),
    ("Docker Swarm token", r"SWM(?:TKN|KEY)-1-[\w+/-]{40,}"),
    ("Doppler token", r"dp\.(?:pt|st|sa|ct|scim|audit)\.(?:[\w-]{1,35}\.)?[A-Za-z0-9]{40}"),
    ("Dropbox token", r"sl\.(?:u\.)?[\w-]{130}"),
    ("Duffel token", r"duffel_(?:live|test)_[\w=-]{40,}"),
    ("Dynatrace token", r"dt0[cs]\d\d\.\w{8,24}\.\w{64}"),
    ("EasyPost key", r"EZ[AT]K[A-Za-z0-9]{50}"),
    ("Facebook token", r"EAA[CM][A-Za-z0-9]{90}|\d{15,16}[|%](?=[\w-]{0,26}[A-Za-z])[\w-]{27}"),
    ("Figma token", r"figd_[\w-]{40}"),
    ("Flutterwave key", r"FLWSECK(?:_TEST)?-[A-Za-z0-9]{12}"),
    ("Fly.io token", r"fo1_[\w-]{40}|fm(?:1[ar]|2)_[A-Za-z0-9+/]{60,}=*"),
    ("Frame.io token", r"fio-u-[\w=-]{60,}"),
    ("Grafana token", r"glc_[A-Za-z0-9+/]{32,}=*|glsa_[A-Za-z0-9]{32}|eyJrIjoi[A-Za-z0-9]{60,}=*"),
    ("Harness key", r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}"),
    ("Heroku key", r"HRKU-[\w-]{36}"),
    ("Infracost key", r"ico-[A-Za-z0-9]{32}\b(?!\.\w)"),
    ("42 secret", r"s-s4t2(?:ud|af)-\w{64}"),
    ("LangSmith key", r"lsv2_(?:pt|sk)_[0-9a-f]{32}"),
    ("LlamaCloud key", r"llx-[\w-]{48}"),
    ("Mailchimp key", r"[0-9a-f]{32}-us\d\d?\b"),
    ("MaxMind key", r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk"),
    ("New Relic key", r"NR(?:AK|II)-[\w-]{27}"),
    ("NuGet key", r"oy2[a-z0-9]{43}\b"),
    ("Octopus key", r"API-(?=[A-Z]{0,25}\d)[A-Z0-9]{26}"),
    ("OpenShift token", r"sha256~[\w-]{43}"),
    ("PlanetScale token", r"pscale_(?:tkn|oauth|pw)_[\w=.-]{32,}(?<!\.)"),
    ("PostHog key", r"ph[xsar]_[A-Za-z0-9]{40}"),
    ("Postman key", r"PMAK-[0-9a-fA-F]{24}-\w{34}|PMAT-[A-Z0-9]{26}"),
    ("Prefect key", r"pn[ub]_[A-Za-z0-9]{36}"),
    ("Pulumi token", r"pul-[0-9a-f]{40}"),
    ("ReadMe key", r"rdme_[a-z0-9]{70}"),
    ("RubyGems key", r"rubygems_[0-9a-f]{48}"),
    ("Scalingo token", r"tk-us-[\w-]{48}"),
    ("Sentry token", r"sntry[su]_[\w+/=]{60,}"),
    ("SettleMint token", r"sm_[aps]at_[A-Za-z0-9]{16}"),
    ("Shippo token", r"shippo_(?:live|test)_[0-9a-fA-F]{40}"),
    ("SonarQube token", r"sq[uap]_[0-9a-f]{40}"),
    ("Sourcegraph token", r"sgp_(?:\w{5,16}_)?[0-9a-fA-F]{40}"),
    ("Square token", r"sq0(?:atp|csp)-[\w-]{22}|(?<![+/])EAAA(?!A)[\w-]{60}(?![\w+/=-])"),
    ("Terraform token", r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    ("Together key", r"tgp_v1_[\w-]{40}"),
    ("Vercel token", r"vc[pkiar]_[A-Za-z0-9]{40}"),
    ("JWT", r"(?<![\w-])eyJ[\w-]{8,}+\.(?:eyJ[\w-]{4,}+\.[\w-]*+|[\w-]*+(?:\.[\w-]{8,}+){1,3})"),
    ("wallet key", r"(?<![\w/+-])(?:5[HJK]|[KL][1-5w-z][1-9A-HJ-NP-Za-km-z])[1-9A-HJ-NP-Za-km-z]{49}(?![\w/+=-])"),
    ("wallet key", r"[xyzt]prv[1-9A-HJ-NP-Za-km-z]{100}"),
)

# A token starts a word, follows an escape in quoted text, or follows "/bot" in a Telegram address.
_TOKEN = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D|%20)|(?<=/bot))(?:"
    # The empty group tells which row matched. Last, so that `re` can skip a row by its first letter.
    + "|".join(f"(?:{pattern})()" for _, pattern in _TOKENS)
    + r")[\w-]*+"
)


_GAP = r"""(?:[\s>"'+,]|\\{1,2}[nr])"""  # a line break, perhaps escaped, quoted or inside source code

_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"

_PRIVATE_KEY = (
    r"----[- ]BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?[- ]----"
    rf"(?:{_GAP}{{0,80}}(?:Proc-Type|DEK-Info|Version|Comment|Charset):[^\n\\]{{0,120}}){{0,5}}"
    # A header with no body is only talk about keys. Without an END, the key stops where base64 does.
    rf"{_GAP}{{0,80}}{_BASE64}{{16,}}(?:{_GAP}{{1,80}}+{_BASE64}{{16,}})*"
    rf"(?:(?:{_GAP}{{1,80}}+{_BASE64}{{1,15}}|\.\.\.){{0,3}}{_GAP}{{0,80}}----[- ]END [A-Z0-9 ]{{1,48}}-{{4,5}}"
    rf"|(?:\r?\n|\\n){_BASE64}{{1,15}}(?=[\r\n\"']|\Z))?"
)


def find_tokens(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the tokens that have a provider's own shape."""
    for start, end in runs(folded, ascii_lowercase + digits + "_-.:/+=~|%", 20):
        if not pattern_of(r"\d|hf_|org_|[A-Z]{2}|[A-Z][a-z][A-Z]").search(text, start, end):
            continue  # a path or a name, as most are
        for match in pattern_of(_TOKEN).finditer(text, start, end):
            if not pattern_of(r"(?i)x{12}|your[_-]?(?:api|key|token|secret)|[_-]here$").search(match[0]):
                yield Hit(*match.span(), _TOKENS[(match.lastindex or 1) - 1][0])


def find_private_keys(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the private keys in PEM or a similar armour."""
    if b"----" in folded and "PRIVATE KEY" in text:
        for match in pattern_of(_PRIVATE_KEY).finditer(text):
            yield Hit(*match.span(), "private key")
