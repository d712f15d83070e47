(class_declaration name: (_) @name) @type
(object_declaration name: (_) @name) @type
(type_alias type: (identifier) @name) @type
(function_declaration name: (_) @name) @function
(property_declaration (variable_declaration . (identifier) @name)) @value
[(line_comment) (block_comment)] @comment
(annotation) @attribute
(lambda_literal) @closure
[(anonymous_initializer) (secondary_constructor)] @closure
(call_expression . (string_literal) @title . (annotated_lambda)) @test
((call_expression
  (call_expression . (identifier) @_callee (value_arguments . (value_argument (string_literal) @title)))
  (annotated_lambda)) @test
  (#match? @_callee "^x?(?:it|test|should|scenario|expect|[Tt]hen)$"))
((call_expression
  (call_expression . (identifier) @_callee (value_arguments . (value_argument (string_literal) @title)))
  (annotated_lambda)) @suite
  (#match? @_callee "^x?(?:describe|context|feature|[Gg]iven|When)$"))
