(class_specifier name: (_) @name body: (_)) @type
(namespace_definition name: (_) @name) @scope
(alias_declaration name: (_) @name) @value
(concept_definition name: (_) @name) @type
(template_parameter_list) @attribute
((function_definition
  declarator: (function_declarator
    declarator: (identifier) @_macro
    parameters: (parameter_list . (_) @group . (_) @title .))) @test
  (#match? @_macro "^(?:TYPED_)?TEST(?:_[FP])?$"))
((function_definition
  declarator: (function_declarator
    declarator: (identifier) @_macro parameters: (parameter_list . (_) @title))) @test
  (#match? @_macro "^BOOST_\\w+_TEST_CASE$"))
((expression_statement
  (call_expression
    function: (identifier) @_macro arguments: (argument_list . (string_literal) @title))) @test
  . (compound_statement) @body
  (#match? @_macro "^(?:\\w*TEST_CASE\\w*|SCENARIO|SECTION|SUBCASE)$"))
