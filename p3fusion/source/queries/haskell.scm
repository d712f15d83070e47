(declarations [(signature name: (_) @name) (function name: (_) @name) (bind name: (_) @name)] @function)
(class_declarations (signature name: (_) @name) @function)
(data_type name: (_) @name) @type
(newtype name: (_) @name) @type
(type_synonym name: (_) @name) @type
(type_family name: (_) @name) @type
(class name: (_) @name) @type
(instance name: (_) @name) @scope
[(comment) (haddock)] @comment
((infix
  left_operand: (apply function: (variable) @_callee argument: (literal (string) @title))) @test
  (#match? @_callee "^(?:it|prop|specify|testCase|testProperty)$"))
((infix
  left_operand: (apply function: (variable) @_callee argument: (literal (string) @title))) @suite
  (#match? @_callee "^(?:describe|context)$"))
