(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(class_declaration name: (_) @name) @type
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)]) @function
(variable_declarator name: (identifier) @name value: (class)) @type
(assignment_expression
  left: [(identifier) (member_expression)] @name
  right: [(arrow_function) (function_expression) (generator_function) (class)]) @function
((assignment_expression
  left: (member_expression property: (_) @_property)
  right: [(function_expression name: (_) @name) (class name: (_) @name)]) @function
  (#not-eq? @_property @name))
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
((variable_declarator name: (identifier) @name value: (_) @_value) @value
  (#not-match? @_value "^require\\("))
(comment) @comment
(decorator) @attribute
[(arrow_function) (function_expression)] @closure
((call_expression
  function: (_) @_callee
  arguments: (arguments
    . [(string) (template_string) (identifier) (member_expression) (binary_expression)] @title
    [(arrow_function) (function_expression) (call_expression)])) @test
  (#match? @_callee "^(?:(?:Deno|QUnit|t)\\.)?(?:[xf]?it|x?test|specify)(?:\\.(?!describe|step|extend)\\w+)*(?:$|[(`<])"))
((call_expression
  function: (_) @_callee
  arguments: (arguments . (_) @title [(arrow_function) (function_expression)])) @suite
  (#match? @_callee "^(?:(?:test\\.)?[xf]?describe(?:\\.\\w+)*(?:$|[(`<])|(?:x?context|suite)(?:\\.(?:only|skip))?$)"))
