"""What gives away a key that could pass for a hash, an id or a name: its vendor, or its prefix.

A test makes keys from each of the scanner's rules, and fails if these lists lack what one needs.
"""

import re

_NAMES = """
    abuseipdb adafruit adobe airtable algolia alibaba aliyun amplitude apollo asana assemblyai
    auth0 beamer bitbucket bitly bitrise bittrex browserstack checkout circleci civo clerk clickup
    cloudflare cloudinary codecov cohere coinbase configcat confluent contentful contribsys
    coveralls crates cursor data.gov databento datadog deepgram discord disqus dnkey droneci
    dropbox ebay elevenlabs etsy exoscale facebook fal.?a(?:i|pi) fal.key fastly figma finicity
    finnhub flickr freshbooks fullstory gitea gitter gocardless greptile gumroad heroku honeycomb
    hubspot hunter infomaniak instantly intercom jumpcloud kagi klaviyo kraken kucoin lark
    launchdarkly lighton linear linked.?in looker mailchimp mailgun mapbox mattermost mem0 meraki
    message.?bird miro mistral monday netlify new.?relic new.?york.?times ngrok nytimes okta ollama
    openweather opsgenie pagerduty paradigm paypal pinecone plaid plivo postmark private.?ai pyowm
    rainforest rapidapi razorpay retell scaleway scw sendbird sentry snyk sonar squarespace sslmate
    stability sumo tableau telegr travis twitch twitter typeform upstage upstash vercel virustotal
    vultr waka.?time wandb weatherstack weightsandbiases yandex zendesk zoho
    poly.{0,20}(?:key|secret|passphrase)
    ibm (?<![a-z])bx (?<![a-z])(?:box|lob|wiz|woo)(?:commerce)?(?![a-z])
"""
# It searches text in lower case.
VENDOR = re.compile("|".join(_NAMES.split()))

_PREFIXES = r"""
    AIK_SECRET_ AQ\. BSA_ HRKU- PMAT- SG\. authress_ bkps_ configcat-sdk dckr_ duffel_ dvc_ essu_
    figd_ fio-u- glagent- gloas- glsa_ lip_ lsv2_ mercury_production_ mergify_application_ nvapi-
    pdl_ phx_ pina_ polar_[a-z]{2,3}_ prf_ pscale_ pypi-AgE rnd_ sbp_ scauth_ sm_[a-z]{3}_ sq0atp-
    tgp_ tskey- tss_ ucat_ unkey_ vc[aikpr]_ vtwn_ zpka_ [rs]k_(?:live|test|prod)_ (?i:sk)-
    (?:sc|ext)_(?=\w+\.\w+\.acc[_-]) incoming\+ api_live(?:_[a-z]{2})?\.
"""
# A capital or a digit must follow, or `tss_report_builder` would be taken for a key.
PREFIXED = re.compile(
    rf"((?<![A-Za-z\d])(?:{'|'.join(_PREFIXES.split())}))(?=[\w+/=.-]{{0,64}}[A-Z\d])[\w+/=.-]{{8,}}"
)
