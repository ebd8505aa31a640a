version: v2
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
  # The check compares with the first contract, which had none of these options. They name
  # generated code, and change nothing on the wire.
  except:
    - FILE_SAME_GO_PACKAGE
    - FILE_SAME_JAVA_MULTIPLE_FILES
    - FILE_SAME_JAVA_OUTER_CLASSNAME
    - FILE_SAME_JAVA_PACKAGE
