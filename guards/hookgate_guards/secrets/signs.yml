# What must be in a text for one of this package's own patterns to match there. The scanner looks
# for all of these in one pass, and then tries only the patterns that have a chance.
# A sign may match too often, but never too seldom. The format is that of Kingfisher's rules.
rules:
  - id: private-key
    name: For scanner._CUT_KEY
    pattern: '(PRIVATE KEY-----)'
    confidence: high
  - id: login-in-url
    name: For passwords.in_urls
    pattern: '(://[^:/ \n]*:[^/@ \n]+@|jdbc:oracle:|@tcp\()'
    confidence: high
  - id: login-in-field
    name: For passwords.in_fields
    pattern: '(?i)(password ?=|pwd ?=|session_?token)'
    confidence: high
  - id: short-pieces
    name: For surroundings.around_short_pieces
    pattern: '(?i)(curl|__contribsys|airtable|sonar)'
    confidence: high
