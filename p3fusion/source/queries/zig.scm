(function_declaration name: (_) @name) @function
(variable_declaration
  . (identifier) @name
  [(struct_declaration) (enum_declaration) (union_declaration) (opaque_declaration)]) @type
((variable_declaration . (identifier) @name) @value
  (#not-match? @value "^[^=]*= @import\\("))
(test_declaration "test" @name) @function
(comment) @comment
(test_declaration [(string) (identifier)] @title) @test
