(class_declaration name: (type_identifier) @name) @type
(class_declaration name: (user_type) @name) @scope
(protocol_declaration name: (_) @name) @type
(function_declaration name: (simple_identifier) @name) @function
(protocol_function_declaration name: (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(typealias_declaration name: (type_identifier) @name) @value
(property_declaration name: (pattern bound_identifier: (_) @name)) @value
[(comment) (multiline_comment)] @comment
(lambda_literal) @closure
((call_expression
  . (simple_identifier) @_callee
  (call_suffix (value_arguments . (value_argument (line_string_literal) @title)) (lambda_literal))) @test
  (#match? @_callee "^(?:[xf]?it)$"))
((call_expression
  . (simple_identifier) @_callee
  (call_suffix (value_arguments . (value_argument (line_string_literal) @title)) (lambda_literal))) @suite
  (#match? @_callee "^(?:[xf]?(?:describe|context))$"))
