(class_interface "@interface" . (identifier) @name) @type
(class_implementation "@implementation" . (identifier) @name) @type
(protocol_declaration "@protocol" . (identifier) @name) @type
; A method is named by the first word of its selector.
(method_definition (method_type) . (identifier) @name) @function
(method_declaration (method_type) . (identifier) @name) @function
(property_declaration (struct_declaration (struct_declarator) @name)) @value
