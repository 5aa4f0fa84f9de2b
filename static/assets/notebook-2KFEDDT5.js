/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-EKAL3CEW.js";import"./chunk-UBNGRI6C.js";import"./chunk-NB3FZPBM.js";import"./chunk-ACSJCYPQ.js";import"./chunk-GSFPYIAE.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
