(class_definition name: (_) @name) @type
(mixin_declaration (identifier) @name) @type
(enum_declaration name: (_) @name) @type
(extension_type_declaration name: (_) @name) @type
(extension_declaration name: (_) @name) @type
(type_alias . (type_identifier) @name) @type
; A body is the signature's neighbour, not its child.
(program
  [(function_signature name: (_) @name) (getter_signature name: (_) @name)] @function
  . (function_body) @body)
((method_signature [
  (function_signature name: (_) @name)
  (getter_signature name: (_) @name)
  (setter_signature name: (_) @name)
  (operator_signature (binary_operator) @name)
  (constructor_signature (identifier) @name . (formal_parameter_list))
  (factory_constructor_signature (identifier) @name . (formal_parameter_list))
]) @function . (function_body) @body)
(declaration [
  (function_signature name: (_) @name)
  (getter_signature name: (_) @name)
  (constructor_signature (identifier) @name . (formal_parameter_list))
  (constant_constructor_signature (identifier) @name . (formal_parameter_list))
  (redirecting_factory_constructor_signature (identifier) @name . (formal_parameter_list))
]) @function
(lambda_expression (function_signature name: (_) @name)) @function
(static_final_declaration . (identifier) @name) @value
(enum_constant name: (_) @name) @value
[(comment) (documentation_comment)] @comment
(annotation) @attribute
((expression_statement
  . (identifier) @_callee
  . (selector (argument_part (arguments . (argument (string_literal) @title))))) @test
  (#match? @_callee "^(?:test|testWidgets|blocTest)$"))
((expression_statement
  . (identifier) @_callee
  . (selector (argument_part (arguments . (argument (string_literal) @title))))) @suite
  (#match? @_callee "^(?:group)$"))
