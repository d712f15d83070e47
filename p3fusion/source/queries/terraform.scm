((block . (identifier) @_kind
  . (string_lit (template_literal) @owner) . (string_lit (template_literal) @name)) @type
  (#eq? @_kind "resource"))
((block . (identifier) @owner @_kind
  . (string_lit (template_literal) @owner) . (string_lit (template_literal) @name)) @type
  (#not-eq? @_kind "resource"))
(config_file (body
  (block . (identifier) @owner . (string_lit (template_literal) @name) . (block_start)) @type))
(config_file (body (block . (identifier) @name . (block_start)) @scope))
((block . (identifier) @_kind (body (attribute . (identifier) @name) @value))
  (#eq? @_kind "locals"))
(comment) @comment
