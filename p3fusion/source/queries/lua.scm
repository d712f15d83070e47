(function_declaration name: (_) @name) @function
(assignment_statement
  (variable_list . name: [(identifier) (dot_index_expression)] @name)
  (expression_list . value: (function_definition))) @function
(field name: (identifier) @name value: (function_definition)) @function
((assignment_statement
  (variable_list . name: [(identifier) (dot_index_expression)] @name)
  (expression_list) @_value) @value
  (#not-match? @_value "^require\\b"))
(comment) @comment
(function_definition) @closure
((function_call
  name: (identifier) @_callee
  arguments: (arguments . (string) @title (function_definition))) @test
  (#match? @_callee "^(?:it|test)$"))
((function_call
  name: (identifier) @_callee
  arguments: (arguments . (string) @title (function_definition))) @suite
  (#match? @_callee "^(?:describe|context)$"))
