# The policy of the Support configuration (section 3.7). Full's is no-teacher-ff.
extends: methods/no-teacher-ff
controller: {configuration: support}
