(class_definition name: (_) @name) @type
(object_definition name: (_) @name) @type
(trait_definition name: (_) @name) @type
(enum_definition name: (_) @name) @type
(package_object name: (_) @name) @scope
(function_definition name: (_) @name) @function
(function_declaration name: (_) @name) @function
(type_definition name: (_) @name) @value
(given_definition name: (_) @name) @value
(val_definition pattern: (identifier) @name) @value
[(comment) (block_comment)] @comment
(block) @closure
((call_expression
  function: (call_expression function: (identifier) @_callee arguments: (arguments . (string) @title))) @test
  (#any-of? @_callee "test" "it" "property" "scenario"))
((call_expression
  function: (call_expression function: (identifier) @_callee arguments: (arguments . (string) @title))) @suite
  (#any-of? @_callee "describe" "suite" "feature"))
((infix_expression
  left: [(string) @title (infix_expression right: (string) @title)]
  operator: (identifier) @_verb
  right: (block)) @test
  (#eq? @_verb "in"))
((infix_expression left: (string) @title operator: (identifier) @_verb right: (block)) @suite
  (#any-of? @_verb "should" "must" "can" "when"))
