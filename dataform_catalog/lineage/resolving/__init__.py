"""From parsed statements to the sources of each value, by GoogleSQL's name-resolution rules."""
