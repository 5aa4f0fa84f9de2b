/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-P2SOZ4L3.js";import"./chunk-HASAWLD6.js";import"./chunk-C5RZATTL.js";import"./chunk-5R375AUU.js";import"./chunk-V42RA56F.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
