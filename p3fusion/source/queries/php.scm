(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(const_element . (name) @name) @value
(comment) @comment
((function_call_expression
  function: (name) @_callee
  arguments: (arguments . (argument [(string) (encapsed_string)] @title) (argument))) @test
  (#match? @_callee "^(?:it|test)$"))
((function_call_expression
  function: (name) @_callee
  arguments: (arguments . (argument [(string) (encapsed_string)] @title) (argument))) @suite
  (#match? @_callee "^(?:describe)$"))
